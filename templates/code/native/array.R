OWN_array <- function(values, name, ranks) {
  if (is.data.frame(values)) values <- as.matrix(values)
  rank <- if (length(values) == 1 && is.null(dim(values)) && 0 %in% ranks) 0 else max(1, length(dim(values)))
  if (!(is.numeric(values) || is.logical(values)) || !(rank %in% ranks) || length(values) == 0) {
    stop(name, " must hold numbers, along ", paste(ranks, collapse = " or "), " axes", call. = FALSE)
  }
  if (!all(is.finite(values))) stop(name, " must be finite and not missing", call. = FALSE)
  if (rank > 1) array(as.double(values), dim(values)) else as.double(values)
}
