OWN_collapses <- function(turn, point) {
  outcome <- tryCatch(turn(point), error = conditionMessage)
  is.character(outcome) && grepl("without bound|no single maximum", outcome)
}
