# Grows rpart's tree in full, on all rows and without each fold. rpart.py writes the job.
suppressMessages(library(rpart))
job <- jsonlite::fromJSON(file("stdin"), simplifyDataFrame = FALSE)

as_column <- function(column) {
  values <- as.double(column$values)
  if (column$is_unordered) factor(values) else values
}
table <- as.data.frame(lapply(job$features, as_column))
target <- sapply(job$target, function(column) as.double(column$values))
weights <- as.double(job$weights)
control <- do.call(rpart.control, c(job$control, cp = -1, xval = 0))

grow <- function(y, rows, method, parms) {
  table$y <- y
  given <- list(y ~ ., table[rows, ], weights = weights[rows], method = method, control = control)
  do.call(rpart, c(given, if (length(parms)) list(parms = parms)))
}
nodes_of <- function(fit) {
  list(node = I(as.double(rownames(fit$frame))), risk = I(fit$frame$dev), value = I(fit$frame$yval))
}

y <- switch(job$method,
  class = factor(target),
  exp = survival::Surv(target[, 1], target[, 2]),
  drop(target)
)
whole <- grow(y, TRUE, job$method, job$parms)

# rpart changes survival's time scale once, and its folds are Poisson trees on that scale.
is_survival <- job$method == "exp"
if (is_survival) y <- whole$y

# rpart sends a value on a cut high, and Secateur low. A nudge down removes that difference.
nudged <- as.data.frame(lapply(table, function(x) if (is.factor(x)) x else x - 1e-9))

without_fold <- function(number) {
  is_kept <- job$fold != number
  parms <- job$parms
  risk_unit <- 1
  if (!is.null(parms$prior)) { # a row counts for as much in a fold as in the whole table
    mass <- parms$prior * tapply(weights * is_kept, y, sum) / tapply(weights, y, sum)
    # On a grid of 2^-50, since rpart wants them to add up to exactly 1.
    others <- round(2^50 * as.vector(mass / sum(mass))[-1]) / 2^50
    parms$prior <- c(1 - sum(others), others)
    risk_unit <- sum(mass) * sum(weights) / sum(weights[is_kept])
  }
  fit <- grow(y, is_kept, if (is_survival) "poisson" else job$method, parms)
  fit$frame$dev <- fit$frame$dev * risk_unit
  nodes <- nodes_of(fit)
  fit$frame$yval <- as.vector(nodes$node) # so that predict() names the node
  c(nodes, list(reached = I(unname(predict(fit, nudged[!is_kept, ], type = "vector")))))
}

result <- list(
  whole = c(nodes_of(whole), list(reached = nodes_of(whole)$node[whole$where])),
  folds = lapply(sort(unique(job$fold)), without_fold),
  rescaled_time = if (is_survival) unname(y[, 1]) else list(),
  importance = as.list(prune(whole, cp = 0)$variable.importance)
)
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = I(17)))
