OWN_labelled <- function(values, ranks, message) {
  if (is.data.frame(values)) values <- as.matrix(values)
  if (is.factor(values)) values <- as.character(values)
  is_shaped <- is.atomic(values) && !is.null(values) && max(1, length(dim(values))) %in% ranks
  if (!is_shaped || anyNA(values) || any(is.infinite(values))) stop(message, call. = FALSE)
  values
}
