# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_debian nunit-console libnunit-framework2.6.3-cil mono-mcs
record_version nunit-console "$(dpkg-query --show --showformat '${Version}' nunit-console)"
prepare mcs -target:library -out:Sample.dll -r:/usr/lib/cli/nunit.framework-2.6.3/nunit.framework.dll Samples.cs

nunit=(nunit-console Sample.dll -labels -result=reports/TestResult.xml)
record pass "${nunit[@]}" -run=Sample.Pass
record mixed "${nunit[@]}" -run=Sample.Mixed
record fixture_setup "${nunit[@]}" -run=Sample.Setup
record fixture_teardown "${nunit[@]}" -run=Sample.Teardown
