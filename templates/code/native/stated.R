# The labels that the caller lists for an input, if any.
OWN_stated <- function(labels, name, needed, names) {
  is_listed <- is.list(labels) && !is.null(names(labels))
  if (!(if (is_listed) all(names(labels) %in% names) else is.null(labels) || identical(labels, "seen"))) {
    stop('labels must be "seen", or a list with names among ', toString(names), call. = FALSE)
  }
  given <- if (is_listed) labels[[name]] else labels
  if (is.null(given) && needed) {
    stop("with a prior, unseen labels matter: pass labels = list(", name, ' = ...) or labels = "seen"', call. = FALSE)
  }
  if (identical(given, "seen")) NULL else given
}
