# Rscript nomogram_oracle.R HOSMER.csv STAMEY.csv prints what rms, pROC and brglm2 find, as JSON.
suppressPackageStartupMessages({library(rms); library(pROC); library(brglm2)})

describe_fit <- function(table, outcome, predictors) {
  formula <- reformulate(predictors, outcome)
  ranges <<- datadist(table[predictors])
  options(datadist = "ranges")
  fit <- lrm(formula, table, eps = 1e-10, maxit = 50)
  axes <- nomogram(fit)
  curve <- function(score) roc(table[[outcome]], score, direction = "<", quiet = TRUE)
  whole <- curve(predict(fit))
  alone <- curve(predict(glm(reformulate(predictors[1], outcome), binomial, table)))
  firth <- glm(formula, binomial, table, method = "brglmFit", type = "MPL_Jeffreys", epsilon = 1e-10)

  # The penalised likelihood, maximised with some coefficients held fixed.
  design <- model.matrix(firth)
  profile <- function(fixed, value) {
    penalised <- function(free) {
      beta <- replace(replace(coef(firth), fixed, value), -fixed, free)
      p <- plogis(drop(design %*% beta))
      sum(dbinom(table[[outcome]], 1, p, log = TRUE)) + determinant(crossprod(design * sqrt(p * (1 - p))))$modulus / 2
    }
    optim(0 * coef(firth)[-fixed], penalised, method = "BFGS", control = list(fnscale = -50, reltol = 1e-14, maxit = 1000))$value
  }
  best <- profile(2, coef(firth)[2])
  reach <- 3 * sqrt(vcov(firth)[2, 2])
  bound <- function(side) {
    uniroot(function(b) 2 * (best - profile(2, b)) - qchisq(0.95, 1), coef(firth)[2] + c(0, side * reach), tol = 1e-8)$root
  }

  list(
    coefficients = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))),
    r2 = unname(fit$stats["R2"]), chi2 = unname(fit$stats["Model L.R."]),
    axes = lapply(setNames(predictors, predictors), function(name) list(values = axes[[name]][[1]], points = unname(axes[[name]]$points))),
    delong = as.numeric(ci.auc(whole, method = "delong")),
    paired_p = roc.test(whole, alone, method = "delong")$p.value,
    firth = unname(coef(firth)), firth_bounds = c(bound(-1), bound(1)),
    firth_p = pchisq(2 * (best - profile(2, 0)), 1, lower.tail = FALSE),
    firth_chi2 = 2 * (best - profile(2:ncol(design), 0))
  )
}

files <- commandArgs(trailingOnly = TRUE)
hosmer <- transform(read.csv(files[1]), dpros = factor(dpros))
found <- list(
  hosmer = describe_fit(hosmer, "tumor", c("psa", "gleason", "dpros")),
  stamey = describe_fit(read.csv(files[2]), "svi", c("lcavol", "lpsa"))
)
cat(jsonlite::toJSON(found, digits = NA, auto_unbox = TRUE))
