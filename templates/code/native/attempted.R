OWN_attempted <- function(work, point) {
  # The errors that this file raises on purpose name no call.
  tryCatch(work(point), error = function(error) if (is.null(conditionCall(error))) NULL else stop(error))
}
