# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_maven
prepare "${maven[@]}" test-compile org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath \
    -Dmdep.outputFile=classpath

run_testng() {
    java -cp "target/test-classes:$(<classpath)" org.testng.TestNG -usedefaultlisteners true -verbose 2 "$@"
}

# The scenarios named surefire_* run under Maven. The others run TestNG on its own.
report_directory=target/surefire-reports
surefire=("${maven[@]}" surefire:test)
record surefire_pass "${surefire[@]}" -Dtest=PassTest
record surefire_mixed "${surefire[@]}" -Dtest=MixedTest
record surefire_retry "${surefire[@]}" -Dtest=RetryTest
record surefire_data_provider "${surefire[@]}" -Dtest=ProviderTest
record surefire_broken_provider "${surefire[@]}" -Dtest=BrokenProviderTest
record surefire_before_method "${surefire[@]}" -Dtest=BeforeMethodTest
record surefire_before_class "${surefire[@]}" -Dtest=BeforeClassTest,PassTest
record surefire_after_class "${surefire[@]}" -Dtest=AfterClassTest
STOP_MODE=halt record surefire_crash "${surefire[@]}" -Dtest=PassTest,StopTest

# From 3.6, Surefire runs TestNG through the JUnit Platform.
record_version surefire 3.7.0
record surefire_v3_7_retry "${surefire[@]}" -Dsurefire.version=3.7.0 -Dtest=RetryTest

report_directory=test-output
record pass run_testng -testclass sample.PassTest
record mixed run_testng -testclass sample.MixedTest
record retry run_testng -testclass sample.RetryTest
record_subset retry_results_alone retry testng-results.xml
record_subset retry_junitreports_alone retry junitreports
record data_provider run_testng -testclass sample.ProviderTest
record broken_provider run_testng -testclass sample.BrokenProviderTest
record success_percentage run_testng -testclass sample.SuccessPercentageTest
record before_class run_testng -testclass sample.BeforeClassTest,sample.PassTest
record after_suite run_testng -testclass sample.AfterSuiteTest
record_subset after_suite_junitreports_alone after_suite junitreports
record empty run_testng -testclass sample.PassTest -groups no_such_group
STOP_MODE=hang record suite_timeout run_testng suite_timeout.xml
