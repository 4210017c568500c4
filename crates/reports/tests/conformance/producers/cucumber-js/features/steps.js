const { After, AfterAll, Before, Given } = require("@cucumber/cucumber");

let attemptCount = 0;

function fail() {
  throw new Error("wrong voltage");
}

Given("a step that passes", () => {});
Given("a rail of {int} volts", (_volts) => {});
Given("a step that fails", fail);
Given("a step that skips", () => "skipped");
Given("a step that is pending", () => "pending");
Given("a step that fails twice", () => ++attemptCount >= 3 || fail());
Before("@before_fails", fail);
After("@after_fails", fail);
AfterAll(() => process.env.FAIL_AFTER_ALL && fail());
