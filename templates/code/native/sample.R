OWN_sample <- function(values, name) {
  if (!(is.numeric(values) || is.logical(values)) || length(dim(values)) > 1) {
    stop(name, " must be a vector of numbers", call. = FALSE)
  }
  as.double(values)
}
