# Fits rpart to a table that contenders.py wrote, and prints seconds, leaves and predictions.
suppressMessages(library(rpart))
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
source(file.path(folder, "settings.R"))
columns <- readBin(file.path(folder, "table"), "double", n_rows * (n_columns + 3))
dim(columns) <- c(n_rows, n_columns + 3)
table <- as.data.frame(columns[, seq_len(n_columns), drop = FALSE])
for (place in unordered) table[[place]] <- factor(table[[place]])
target <- columns[, n_columns + 1]
table$y <- switch(method,
  class = factor(target),
  exp = survival::Surv(target, columns[, n_columns + 2]),
  target
)
case_weights <- columns[, n_columns + 3]

grow <- function(rows) {
  given <- list(y ~ ., table[rows, ], weights = case_weights[rows], method = method, control = control)
  do.call(rpart, c(given, if (length(parms)) list(parms = parms)))
}
predicted <- function(fit, rows) {
  t(predict(fit, table[rows, ], type = if (method == "class") "prob" else "vector"))
}
n_leaves <- function(fit) sum(fit$frame$var == "<leaf>")

if (length(arguments) == 1) {
  seconds <- Inf
  for (run in seq_len(n_runs)) {
    started <- Sys.time()
    fit <- if (length(parms)) {
      rpart(y ~ ., table, case_weights, method = method, parms = parms, control = control)
    } else {
      rpart(y ~ ., table, case_weights, method = method, control = control)
    }
    seconds <- min(seconds, as.numeric(Sys.time() - started, units = "secs"))
  }
  # From each row's node, because predict() takes minutes on a large tree.
  n_classes <- length(levels(table$y))
  values <- if (method == "class") fit$frame$yval2[, n_classes + 1 + seq_len(n_classes)] else cbind(fit$frame$yval)
  result <- c(seconds, n_leaves(fit), t(values[fit$where, ]))
} else {
  # The last column but one has each row's outer fold. Fit the default tree and the 1-SE tree.
  set.seed(0)
  fold <- columns[, n_columns + 2]
  result <- c()
  for (number in sort(unique(fold))) {
    control <- rpart.control()
    usual <- grow(fold != number)
    control <- rpart.control(cp = 0)
    full <- grow(fold != number)
    curve <- full$cptable
    best <- which.min(curve[, "xerror"])
    small <- which(curve[, "xerror"] <= curve[best, "xerror"] + curve[best, "xstd"])[1]
    for (fit in list(usual, prune(full, cp = curve[small, "CP"]))) {
      result <- c(result, n_leaves(fit), predicted(fit, fold == number))
    }
  }
}
writeBin(as.double(result), file.path(folder, "result"))
