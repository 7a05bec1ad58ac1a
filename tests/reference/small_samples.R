# Writes small_samples.json: the jackknife's errors, and the survey options, on the made-up design.
# Run from the project's root:  python -m tests.inference.survey_data | Rscript tests/reference/small_samples.R
suppressMessages({library(survey); library(clubSandwich); library(sandwich); library(jsonlite)})
d <- read.csv("stdin")
f <- m ~ age + educ + party
line <- lm(f, d)
weighted <- lm(f, d, weights = w)
club <- function(fit, cluster) {
  v <- vcovCR(fit, cluster = cluster, type = "CR3")
  list(cov = unname(as.matrix(v)), df = coef_test(fit, v, test = "Satterthwaite")$df_Satt)
}
glm_on <- function(s) list(cov = unname(vcov(svyglm(f, s))), df = degf(s))
design <- function(...) svydesign(weights = ~w, data = d, nest = TRUE, ...)
lonely <- function(rule) {
  options(survey.lonely.psu = rule)
  glm_on(design(~psu, strata = ~lonely))
}
replicated <- function(type, ...) {
  glm_on(suppressWarnings(svrepdesign(data = d, weights = ~w, repweights = "^rep", type = type, ...)))
}

write_json(list(
  versions = sapply(c("survey", "clubSandwich"), \(p) format(packageVersion(p)), simplify = FALSE),
  cr3 = club(line, d$village), weighted_cr3 = club(weighted, d$village),
  weighted_hc3 = unname(vcovHC(weighted, "HC3")), weighted_hc2 = unname(vcovHC(weighted, "HC2")),
  fpc = glm_on(design(~psu, strata = ~stratum, fpc = ~population)),
  fpc_rows = glm_on(design(~1, fpc = ~rep(2000, nrow(d)))),
  adjust = lonely("adjust"), certainty = lonely("certainty"),
  brr = replicated("BRR"), fay = replicated("Fay", rho = 0.5), jk1 = replicated("JK1"),
  sdr = replicated("successive-difference"), bootstrap = replicated("bootstrap")
), "tests/reference/small_samples.json", digits = 12, auto_unbox = TRUE)
