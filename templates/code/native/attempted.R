OWN_attempted <- function(work, point) tryCatch(work(point), error = function(error) NULL)
