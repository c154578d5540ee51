# Makes workspace.RData: simulated people, among the other things that a user's workspace holds.
options(keep.source = FALSE)
set.seed(1)
cohort <- data.frame(id = 1:20, time = 20:1 / 2, event = rep(0:1, 10), age = sample(41:60))
cohort$sex <- factor(rep(c("F", "M"), each = 10))
attributes(cohort$age) <- list(label = "Age at entry", units = "years")
attr(cohort$sex, "label") <- "Sex"
cohort <- cbind(cohort, cohort["time"])
plain <- function(x, ...) x + 1
compiled <- compiler::cmpfun(function(x) 2 * x)
line <- lm(time ~ age + event + id, cohort)
logistic <- glm(event ~ age, binomial, cohort)
bytes <- as.raw(1:3)
package <- as.environment("package:stats")
save(plain, compiled, line, logistic, bytes, package, cohort, file = "workspace.RData", compress = "xz")
