# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
install_debian g++
install_conda catch2=3.16.0
prepare g++ -std=c++17 -o sample sample.cc "-I$conda_prefix/include" "-L$conda_prefix/lib" \
    "-Wl,-rpath,$conda_prefix/lib" -lCatch2Main -lCatch2

for mode in pass mixed crash; do
    STOP_MODE=$mode record "$mode" ./sample --order decl --reporter console --reporter junit::out=reports/junit.xml
done
