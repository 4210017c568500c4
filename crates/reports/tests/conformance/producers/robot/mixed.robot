*** Test Cases ***
Passes
    No Operation

Fails
    Should Be Equal    4    5

Skips
    Skip    no modem

Known Bug
    [Tags]    robot:skip-on-failure
    Fail    known bug

Teardown Fails
    No Operation
    [Teardown]    Fail    port stuck
