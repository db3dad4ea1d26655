# Simulates a small cohort, and records R's statistics on it for tests/stats/test_against_stored_r.py.
# Run `Rscript results.R` in this folder. It needs the packages that are listed on the next line.
packages <- c("survival", "pROC", "maxstat", "riskRegression", "prodlim", "jsonlite")
for (name in packages) suppressMessages(library(name, character.only = TRUE))

# The cohort. `days` has no ties and `months` has many. Some values are missing, and some patients die of other causes.
set.seed(2027)
n <- 180
cohort <- data.frame(
  patient = sprintf("S%03d", 1:n),
  marker = round(rnorm(n), 4),
  age = round(rnorm(n, 68, 9)),
  stage = sample(c("II", "III", "IV"), n, TRUE),
  site = sample(c("A", "B"), n, TRUE)
)
predictor <- with(cohort, 0.6 * marker + 0.03 * (age - 68) + 0.5 * (stage == "III") + 0.9 * (stage == "IV"))
times <- cbind(runif(n, 200, 3000), rexp(n, exp(predictor) / 2000), rexp(n, 1 / 5000))
cause <- apply(times, 1, which.min) - 1
cohort$days <- round(apply(times, 1, min), 3)
cohort$months <- ceiling(cohort$days / 30.4375)
cohort$event <- as.integer(cause == 1)
cohort$competing <- as.integer(cause == 2)
cohort$response <- rbinom(n, 1, plogis(predictor - 0.5))
cohort$probability <- round(plogis(predictor - 1), 4)
cohort$age[sample(n, 9)] <- NA
write.csv(cohort, "simulated_cohort.csv", row.names = FALSE, na = "", quote = FALSE)
cohort <- read.csv("simulated_cohort.csv")
cohort$cause <- cohort$event + 2 * cohort$competing
horizons <- c(12, 36, 60)
results <- list(versions = c(list(R = format(getRversion())), sapply(packages, \(p) format(packageVersion(p)), simplify = FALSE)))

# Curves
at_horizons <- function(fit) with(summary(fit, times = horizons), cbind(surv, lower, upper, std.err))
for (band in c("log", "log-log")) {
  fit <- survfit(Surv(months, event) ~ 1, cohort, conf.type = band)
  results$kaplan_meier[[band]] <- list(at = at_horizons(fit), median = unname(unlist(quantile(fit, 0.5))))
}
results$follow_up <- unname(unlist(quantile(survfit(Surv(months, 1 - event) ~ 1, cohort), 0.5)))
states <- summary(survfit(Surv(months, factor(cause)) ~ 1, cohort), times = horizons)
results$cumulative_incidence <- cbind(states$pstate[, 2], states$std.err[, 2])
logrank <- function(formula) with(survdiff(formula, cohort), c(chisq, pchisq(chisq, 2, lower.tail = FALSE)))
results$logrank <- list(
  plain = logrank(Surv(months, event) ~ stage),
  stratified = logrank(Surv(months, event) ~ stage + strata(site))
)

# Regression. Each row of `terms` has the coefficient, its standard error, the confidence interval and p.
wald <- function(fit) unname(cbind(coef(fit), sqrt(diag(vcov(fit))), exp(confint.default(fit)), 2 * pnorm(-abs(coef(fit) / sqrt(diag(vcov(fit)))))))
cox <- function(formula, ties = "efron") {
  fit <- coxph(formula, cohort, ties = ties, x = TRUE)
  tests <- summary(fit)
  list(
    terms = wald(fit), n = fit$n, events = fit$nevent,
    likelihood_ratio = unname(tests$logtest[1]), score = unname(tests$sctest[1]),
    concordance = unname(tests$concordance), proportional_hazards = unname(cox.zph(fit)$table[, "chisq"])
  )
}
full <- Surv(months, event) ~ marker + age + stage
results$cox <- list(
  efron = cox(full),
  breslow = cox(full, "breslow"),
  stratified = cox(update(full, . ~ . + strata(site))),
  categories = cox(Surv(months, event) ~ stage + site)
)
predicted <- summary(survfit(coxph(full, cohort), newdata = head(na.omit(cohort), 5)), times = 36)
results$predicted_survival <- cbind(c(predicted$surv), c(predicted$lower), c(predicted$upper))
results$logistic <- wald(glm(response ~ marker + age + stage, binomial, cohort, control = list(epsilon = 1e-14)))[-1, ]

# Discrimination and prediction error
c_index <- function(...) with(concordance(Surv(months, event) ~ marker, cohort, reverse = TRUE, ...), c(concordance, sqrt(var)))
results$concordance <- list(harrell = c_index(), uno = c_index(timewt = "n/G2", ymax = 60))
score <- function(formula, ...) { # Score alters the table that it is given
  found <- Score(list(cohort$probability), formula, data.table::copy(cohort), times = 1000, null.model = FALSE, ...)
  list(auc = with(found$AUC$score, c(AUC, se)), brier = with(found$Brier$score, c(Brier, se)))
}
results$at_1000_days <- list(plain = score(Surv(days, event) ~ 1), competing = score(Hist(days, cause) ~ 1, cause = 1))
curves <- lapply(cohort[c("marker", "probability")], \(x) pROC::roc(cohort$response, x, direction = "<", quiet = TRUE))
results$auc <- list(marker = as.numeric(ci.auc(curves$marker))[c(2, 1, 3)], paired_p = roc.test(curves$marker, curves$probability)$p.value)
best <- maxstat.test(Surv(days, event) ~ marker, cohort, smethod = "LogRank", pmethod = "Lau92")
results$cutpoint <- unname(c(best$estimate, best$statistic, best$p.value))

# Groups
rank_sum <- function(rows) with(wilcox.test(marker ~ response, cohort[rows, ]), unname(c(statistic, p.value)))
results$wilcoxon <- list(exact = rank_sum(1:40), approximate = rank_sum(1:n))
results$fisher <- sapply(cohort[c("site", "stage")], \(x) fisher.test(x, cohort$response)$p.value, simplify = FALSE)
results$proportion <- as.numeric(binom.test(sum(cohort$response), n)$conf.int)
results$fdr <- p.adjust(head(cohort$probability, 20)^3, "BH")

write_json(results, "results.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
