# Writes survey.json from the bundled income survey, with a made-up sampling design.
# Run from the project's root:  python -m tests.inference.survey_data | Rscript tests/reference/survey.R
suppressMessages({library(survival); library(survey); library(sandwich); library(jsonlite)})
d <- read.csv("stdin")
d$lo <- ifelse(d$income_lo > 0, d$income_lo, NA)
d$hi <- ifelse(is.finite(d$income_hi), d$income_hi, NA)
d$w1 <- d$w / mean(d$w)
f <- Surv(lo, hi, type = "interval2") ~ age + educ + party
control <- survreg.control(rel.tolerance = 1e-13)
plain <- survreg(f, d, dist = "lognormal", control = control)
weighted <- survreg(f, d, weights = w1, dist = "lognormal", control = control)
smaller <- survreg(update(f, . ~ . - party), d, dist = "lognormal", control = control)

# survreg's own scores are inexact for bounded rows, so these are written out.
x <- model.matrix(weighted)
a <- (log(d$income_lo) - weighted$linear.predictors) / weighted$scale
b <- (log(d$income_hi) - weighted$linear.predictors) / weighted$scale
moment <- function(u) ifelse(is.finite(u), u * dnorm(u), 0)
scores <- cbind(x * (dnorm(a) - dnorm(b)) / weighted$scale, moment(a) - moment(b))
influence <- (scores / (pnorm(b) - pnorm(a)) * d$w1) %*% weighted$var

design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
by_rows <- svydesign(~1, strata = ~stratum, weights = ~w, data = d)
by_design <- function(s) unname(svyrecvar(influence, s$cluster, s$strata, s$fpc))
glm_on <- function(s) list(cov = unname(vcov(svyglm(m ~ age + educ + party, s))), df = degf(s))
line <- lm(m ~ age + educ + party, d)
lr <- anova(smaller, plain)

write_json(list(
  versions = sapply(c("survival", "survey", "sandwich"), \(p) format(packageVersion(p)), simplify = FALSE),
  survreg = list(
    coef = unname(coef(plain)), cov = unname(vcov(plain)), scale = plain$scale,
    table = unname(summary(plain)$table), loglik = plain$loglik, aic = AIC(plain),
    lr = c(lr$Deviance[2], lr$`Pr(>Chi)`[2], lr$Df[2])
  ),
  weighted = list(coef = unname(coef(weighted)), clusters = by_design(design), rows = by_design(by_rows)),
  svyglm = list(clusters = glm_on(design), rows = glm_on(by_rows), domain = glm_on(subset(design, domain == 1))),
  newey_west = unname(NeweyWest(line, lag = 6, prewhite = FALSE))
), "tests/reference/survey.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
