Feature: Board

  @pass @mixed @retry @hook @stop
  Scenario: Passes
    Given a step that passes

  @pass
  Scenario Outline: Rail
    Given a rail of <volts> volts

    Examples:
      | volts |
      | 3     |
      | 5     |

  @mixed @retry @stop
  Scenario: Fails
    Given a step that fails
    And a step that passes

  @mixed
  Scenario: Skips
    Given a step that passes
    And a step that skips

  @mixed
  Scenario: Pending
    Given a step that is pending

  @mixed
  Scenario: Undefined
    Given a step with no definition

  @retry
  Scenario: Flaky
    Given a step that fails twice

  @hook @before_fails
  Scenario: Before hook fails
    Given a step that passes

  @hook @after_fails
  Scenario: After hook fails
    Given a step that passes

  @stop
  Scenario: Last
    Given a step that passes
