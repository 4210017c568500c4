*** Test Cases ***
Boot
    No Operation

Rail
    Should Be Equal    3    3
