# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_conda dotnet-sdk=10.0.401
export DOTNET_ROOT=$conda_prefix/lib/dotnet DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
PATH=$DOTNET_ROOT:$PATH
sdk=$DOTNET_ROOT/sdk/10.0.401
references=("$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/*/ref/net*/*.dll
    "$sdk/Microsoft.VisualStudio.TestPlatform.ObjectModel.dll")
prepare dotnet "$sdk/Roslyn/bincore/csc.dll" -target:library -out:Sample.TestAdapter.dll \
    "${references[@]/#/-reference:}" Adapter.cs

# A batch size of 1 sends each result from the test host at once, so that a crash does not lose it.
vstest=(dotnet "$sdk/vstest.console.dll" Sample.TestAdapter.dll --TestAdapterPath:. --ResultsDirectory:reports
    '--logger:trx;LogFileName=results.trx' '--logger:console;verbosity=normal' -- RunConfiguration.BatchSize=1)
TESTS=Before,After record pass "${vstest[@]}"
TESTS=Before,Fails,Skips record mixed "${vstest[@]}"
TESTS='' record empty "${vstest[@]}"
TESTS=Before,Crashes,After record crash "${vstest[@]}"
TESTS=Before,BreaksAdapter,After record adapter_error "${vstest[@]}"
TESTS=Before,Hangs,After record session_timeout "${vstest[@]}" RunConfiguration.TestSessionTimeout=6000
TESTS=Before,Waits,After record interrupt signal_at_marker INT group "${vstest[@]}"
