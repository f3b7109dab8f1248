# The labels that the caller lists for the inputs on one axis, if any.
OWN_stated <- function(labels, own, needed, names) {
  is_listed <- is.list(labels) && !is.null(names(labels))
  if (!(if (is_listed) all(names(labels) %in% names) else is.null(labels) || identical(labels, "seen"))) {
    stop('labels must be "seen", or a list with names among ', toString(names), call. = FALSE)
  }
  given <- Filter(Negate(is.null), if (is_listed) labels[own] else list(labels))
  if (needed && length(given) == 0) {
    stop("with a prior, unseen labels matter: pass labels = list(", own[1], ' = ...) or labels = "seen"', call. = FALSE)
  }
  lists <- unique(Filter(function(each) !identical(each, "seen"), given))
  if (length(lists) > 1) stop(paste(own, collapse = " and "), " must have the same labels", call. = FALSE)
  if (length(lists) == 1) lists[[1]]
}
