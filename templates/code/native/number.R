OWN_number <- function(value, name) {
  if (!(is.numeric(value) || is.logical(value)) || length(value) != 1) {
    stop(name, " must be one number", call. = FALSE)
  }
  as.double(value)
}
