*** Settings ***
Library    OperatingSystem

*** Test Cases ***
Flaky
    Append To File    flaky.attempts    .
    ${attempt} =    Get File Size    flaky.attempts
    Should Be True    ${attempt} >= 3

Broken
    Fail    wrong voltage

Stable
    No Operation
