OWN_numbers <- function(values, ranks, message) {
  if (is.data.frame(values)) values <- as.matrix(values)
  rank <- if (length(values) == 1 && 0 %in% ranks) 0 else max(1, length(dim(values)))
  if (!(is.numeric(values) || is.logical(values)) || !(rank %in% ranks)) stop(message, call. = FALSE)
  if (rank > 1) array(as.double(values), dim(values)) else as.double(values)
}
