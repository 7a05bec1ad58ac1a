# Writes intreg.csv (simulated rows) and intreg.json (what R's survival package makes of them).
# Run it from this folder: Rscript intreg.R
library(survival)
set.seed(1)

n <- 150
d <- data.frame(
  x = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
  exposure = round(runif(n, -0.3, 0.3), 2), w = sample(1:4, n, TRUE)
)
y <- exp(2 + 0.3 * d$x + 0.2 * (d$g == "b") + ifelse(d$g == "c", 0.7, 0.4) * log(rexp(n)))
kind <- sample(c("exact", "bracket", "limit"), n, TRUE)
floor <- sample(c(3, 5), n, TRUE)
top <- sample(c(9, 12), n, TRUE)
d$lo <- d$hi <- round(y, 2)
d$lo[kind == "bracket"] <- 2 * floor(y / 2)[kind == "bracket"]
d$hi[kind == "bracket"] <- d$lo[kind == "bracket"] + 2
below <- kind == "limit" & y < floor
above <- kind == "limit" & y > top
d$hi[below] <- floor[below]
d$lo[below | d$lo == 0] <- -Inf
d$lo[above] <- top[above]
d$hi[above] <- Inf
write.csv(d, "intreg.csv", row.names = FALSE, quote = FALSE)

open <- function(end) ifelse(is.finite(end), end, NA)
d$y <- Surv(open(d$lo), open(d$hi), type = "interval2")
control <- survreg.control(rel.tolerance = 1e-13, maxiter = 100)
new <- data.frame(x = c(-1, 0.5), g = c("a", "c"))

answers <- function(formula, dist, weighted = FALSE) {
  d$counts <- if (weighted) d$w else 1
  fit <- survreg(formula, d, weights = counts, dist = dist, control = control)
  list(
    coef = unname(coef(fit)), scale = I(unname(fit$scale)), cov = unname(vcov(fit)),
    loglik = fit$loglik[2], null = fit$loglik[1]
  )
}

by_distribution <- function(dist) {
  plain <- survreg(y ~ x + g, d, dist = dist, control = control)
  found <- list(
    plain = answers(y ~ x + g, dist),
    weighted = answers(y ~ x + g, dist, TRUE),
    offset = answers(y ~ x + g + offset(exposure), dist),
    quantile = lapply(predict(plain, new, type = "uquantile", p = 0.9, se.fit = TRUE), unname)
  )
  if (dist != "exponential") found$strata <- answers(y ~ x + g + strata(g), dist)
  found
}

# survfit's EM stops early by default, so it is close to the maximum but not at it.
curve <- function(weights) {
  fit <- survfit(y ~ 1, d, weights = weights)
  at <- c(2, 3, 4, 5, 6, 8, 10, 12)
  list(at = at, cdf = 1 - summary(fit, times = at)$surv)
}
censored <- d[d$lo == d$hi | d$hi == Inf, ]
km <- survfit(Surv(lo, lo == hi) ~ 1, censored, weights = w)

dists <- c("gaussian", "logistic", "extreme", "lognormal", "loglogistic", "weibull", "exponential")
jsonlite::write_json(
  list(
    survival = as.character(packageVersion("survival")),
    survreg = sapply(dists, by_distribution, simplify = FALSE),
    survfit = list(
      plain = curve(rep(1, n)), weighted = curve(d$w),
      kaplan_meier = list(at = km$time, cdf = 1 - km$surv)
    )
  ),
  "intreg.json", digits = 12, auto_unbox = TRUE
)
