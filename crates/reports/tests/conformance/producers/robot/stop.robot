*** Settings ***
Library    OperatingSystem
Suite Setup    Run Keyword    ${SUITE_SETUP}
Suite Teardown    Run Keyword    ${SUITE_TEARDOWN}

*** Variables ***
${SUITE_SETUP}    No Operation
${SUITE_TEARDOWN}    No Operation
${BODY}    No Operation
${TEARDOWN}    No Operation

*** Test Cases ***
Before
    No Operation

Middle
    [Timeout]    3 seconds
    Run Keyword    ${BODY}
    [Teardown]    Run Keyword    ${TEARDOWN}

After
    No Operation

*** Keywords ***
Wait For Signal
    Create File    %{MARKER_FILE}
    Hang

Hang
    Sleep    4 seconds

Abort Process
    Evaluate    os.abort()
