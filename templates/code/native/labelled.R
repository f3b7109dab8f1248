OWN_labelled <- function(values, name, rank) {
  if (is.data.frame(values)) values <- as.matrix(values)
  if (is.factor(values)) values <- as.character(values)
  if (!is.atomic(values) || max(1, length(dim(values))) != rank || length(values) == 0) {
    stop(name, " must hold labels, along ", rank, " axes", call. = FALSE)
  }
  if (anyNA(values) || any(is.infinite(values))) stop(name, " must have no missing label", call. = FALSE)
  values
}
