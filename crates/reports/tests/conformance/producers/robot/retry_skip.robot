*** Settings ***
Library    OperatingSystem

*** Test Cases ***
Stable
    No Operation

Fails Then Skips
    Append To File    skip.attempts    .
    ${attempt} =    Get File Size    skip.attempts
    Skip If    ${attempt} > 1    device gone
    Fail    wrong voltage
