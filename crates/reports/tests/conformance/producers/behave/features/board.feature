Feature: Board

  Background:
    Given a step that passes

  @pass @mixed @stop @interrupt @hook
  Scenario: Passes
    Given a step that passes

  @mixed @stop
  Scenario: Fails
    Given a step that fails

  @mixed
  Scenario: Undefined
    Given a step with no definition

  @interrupt
  Scenario: Waits
    Given a step that waits for a signal

  @hook @after_fails
  Scenario: After hook fails
    Given a step that passes

  @pass @mixed @stop @interrupt @hook
  Scenario: Last
    Given a step that passes
