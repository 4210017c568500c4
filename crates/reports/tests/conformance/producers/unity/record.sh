# shellcheck shell=bash disable=SC2034,SC2154 # Sourced by scripts/record-reports.
# Debian has no package of Unity, but the source package of cJSON includes it.
install_debian gcc libc6-dev
download=$cache/unity
if [[ ! -d $download/source ]]; then
    mkdir -p "$download"/{lists/partial,sources}
    sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >"$download/sources/debian.sources"
    apt=(apt-get -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$download/sources"
        -o "Dir::State::Lists=$download/lists" -o "Dir::Cache=$download")
    "${apt[@]}" update
    (cd "$download" && "${apt[@]}" source --download-only cjson)
    mkdir "$download/source"
    tar --extract --strip-components 1 --directory "$download/source" --file "$download"/cjson_*.orig.tar.*
fi
unity=$download/source/tests/unity
record_version unity "$(cat "$unity/release/version.info")"
compile=(gcc "-I$unity/src" "-I$unity/extras/fixture/src" test_board.c "$unity/src/unity.c")
prepare "${compile[@]}" -o plain
prepare "${compile[@]}" -o colour -DUNITY_OUTPUT_COLOR
prepare "${compile[@]}" -o fixture -DFIXTURE "$unity/extras/fixture/src/unity_fixture.c"

capture=(redirect_output reports/test_board.txt)
for mode in pass mixed crash; do
    export STOP_MODE=$mode
    record "$mode" "${capture[@]}" ./plain
    record "colour_$mode" "${capture[@]}" ./colour
    record "fixture_$mode" "${capture[@]}" ./fixture
    record "fixture_verbose_$mode" "${capture[@]}" ./fixture -v
done
record fixture_empty "${capture[@]}" ./fixture -v -n no_such_test
