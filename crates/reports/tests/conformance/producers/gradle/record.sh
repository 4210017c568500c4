# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_java_tool maven=3.9.16
install_java_tool gradle=9.3.1
for artifact in org.gradle:test-retry-gradle-plugin:1.6.6 junit:junit:4.13.2 org.hamcrest:hamcrest-core:1.3; do
    prepare mvn --batch-mode "-Dmaven.repo.local=$cache/maven" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
        "-Dartifact=$artifact" -DoutputDirectory=libraries -Dmdep.stripVersion
    record_version "${artifact%:*}" "${artifact##*:}"
done
report_directory=build/test-results
gradle=(gradle --offline --no-daemon --gradle-user-home "$cache/gradle" test)

record retry "${gradle[@]}" --tests RetryTest -Pretries=2
record retry_merged "${gradle[@]}" --tests RetryTest -Pretries=2 -PmergeReruns
HALT_STATUS=134 record crash "${gradle[@]}" --tests CrashTest
HALT_STATUS=0 record crash_exit_zero "${gradle[@]}" --tests CrashTest
