<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="16" skipped="1" tests="100" time="0.063" timestamp="2027-01-02T15:17:36.267163+00:00" hostname="hil-01">
<testcase classname="test_nightly" name="test_console[0]" time="0.000" />
<testcase classname="test_nightly" name="test_console[1]" time="0.000"><failure message="TimeoutError: no prompt on /dev/ttyUSB1 after 4.14 s">test_nightly.py:5: in test_console
    assert rig.read_prompt(port)
           ^^^^^^^^^^^^^^^^^^^^^
rig.py:5: in read_prompt
    raise TimeoutError(f"no prompt on /dev/ttyUSB{port} after {4 + port / 7:.2f} s")
E   TimeoutError: no prompt on /dev/ttyUSB1 after 4.14 s</failure></testcase>
<testcase classname="test_nightly" name="test_console[2]" time="0.000" />
<testcase classname="test_nightly" name="test_console[3]" time="0.000" />
<testcase classname="test_nightly" name="test_console[4]" time="0.000" />
<testcase classname="test_nightly" name="test_console[5]" time="0.000"><failure message="TimeoutError: no prompt on /dev/ttyUSB5 after 4.71 s">test_nightly.py:5: in test_console
    assert rig.read_prompt(port)
           ^^^^^^^^^^^^^^^^^^^^^
rig.py:5: in read_prompt
    raise TimeoutError(f"no prompt on /dev/ttyUSB{port} after {4 + port / 7:.2f} s")
E   TimeoutError: no prompt on /dev/ttyUSB5 after 4.71 s</failure></testcase>
<testcase classname="test_nightly" name="test_console[6]" time="0.000" />
<testcase classname="test_nightly" name="test_console[7]" time="0.000" />
<testcase classname="test_nightly" name="test_console[8]" time="0.000" />
<testcase classname="test_nightly" name="test_console[9]" time="0.000"><failure message="TimeoutError: no prompt on /dev/ttyUSB9 after 5.29 s">test_nightly.py:5: in test_console
    assert rig.read_prompt(port)
           ^^^^^^^^^^^^^^^^^^^^^
rig.py:5: in read_prompt
    raise TimeoutError(f"no prompt on /dev/ttyUSB{port} after {4 + port / 7:.2f} s")
E   TimeoutError: no prompt on /dev/ttyUSB9 after 5.29 s</failure></testcase>
<testcase classname="test_nightly" name="test_console[10]" time="0.000" />
<testcase classname="test_nightly" name="test_console[11]" time="0.000" />
<testcase classname="test_nightly" name="test_console[12]" time="0.000" />
<testcase classname="test_nightly" name="test_console[13]" time="0.000"><failure message="TimeoutError: no prompt on /dev/ttyUSB13 after 5.86 s">test_nightly.py:5: in test_console
    assert rig.read_prompt(port)
           ^^^^^^^^^^^^^^^^^^^^^
rig.py:5: in read_prompt
    raise TimeoutError(f"no prompt on /dev/ttyUSB{port} after {4 + port / 7:.2f} s")
E   TimeoutError: no prompt on /dev/ttyUSB13 after 5.86 s</failure></testcase>
<testcase classname="test_nightly" name="test_console[14]" time="0.000" />
<testcase classname="test_nightly" name="test_console[15]" time="0.000" />
<testcase classname="test_nightly" name="test_console[16]" time="0.000" />
<testcase classname="test_nightly" name="test_console[17]" time="0.000"><failure message="TimeoutError: no prompt on /dev/ttyUSB17 after 6.43 s">test_nightly.py:5: in test_console
    assert rig.read_prompt(port)
           ^^^^^^^^^^^^^^^^^^^^^
rig.py:5: in read_prompt
    raise TimeoutError(f"no prompt on /dev/ttyUSB{port} after {4 + port / 7:.2f} s")
E   TimeoutError: no prompt on /dev/ttyUSB17 after 6.43 s</failure></testcase>
<testcase classname="test_nightly" name="test_console[18]" time="0.000" />
<testcase classname="test_nightly" name="test_console[19]" time="0.000" />
<testcase classname="test_nightly" name="test_console[20]" time="0.000" />
<testcase classname="test_nightly" name="test_console[21]" time="0.000"><failure message="TimeoutError: no prompt on /dev/ttyUSB21 after 7.00 s">test_nightly.py:5: in test_console
    assert rig.read_prompt(port)
           ^^^^^^^^^^^^^^^^^^^^^
rig.py:5: in read_prompt
    raise TimeoutError(f"no prompt on /dev/ttyUSB{port} after {4 + port / 7:.2f} s")
E   TimeoutError: no prompt on /dev/ttyUSB21 after 7.00 s</failure></testcase>
<testcase classname="test_nightly" name="test_console[22]" time="0.000" />
<testcase classname="test_nightly" name="test_console[23]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[10]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[12]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[14]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[16]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[18]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[20]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[22]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[24]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[26]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[28]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[30]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[32]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[34]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[36]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[38]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[40]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[42]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[44]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[46]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[48]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[50]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[52]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[54]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[56]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[58]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[60]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[62]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[64]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[66]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[68]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[70]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[72]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[74]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[76]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[78]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[80]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[82]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[84]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[86]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[88]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[90]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[92]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[94]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[96]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[98]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[100]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[102]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[104]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[106]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[108]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[110]" time="0.000" />
<testcase classname="test_nightly" name="test_brakes[112]" time="0.000"><failure message="assert 51.3 &lt;= 42&#10; +  where 51.3 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(112)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 51.3 &lt;= 42
E    +  where 51.3 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(112)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[114]" time="0.000"><failure message="assert 52.0 &lt;= 43&#10; +  where 52.0 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(114)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 52.0 &lt;= 43
E    +  where 52.0 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(114)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[116]" time="0.000"><failure message="assert 52.7 &lt;= 43&#10; +  where 52.7 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(116)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 52.7 &lt;= 43
E    +  where 52.7 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(116)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[118]" time="0.000"><failure message="assert 53.3 &lt;= 44&#10; +  where 53.3 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(118)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 53.3 &lt;= 44
E    +  where 53.3 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(118)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[120]" time="0.000"><failure message="assert 54.0 &lt;= 45&#10; +  where 54.0 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(120)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 54.0 &lt;= 45
E    +  where 54.0 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(120)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[122]" time="0.000"><failure message="assert 54.7 &lt;= 45&#10; +  where 54.7 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(122)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 54.7 &lt;= 45
E    +  where 54.7 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(122)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[124]" time="0.000"><failure message="assert 55.3 &lt;= 46&#10; +  where 55.3 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(124)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 55.3 &lt;= 46
E    +  where 55.3 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(124)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[126]" time="0.000"><failure message="assert 56.0 &lt;= 47&#10; +  where 56.0 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(126)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 56.0 &lt;= 47
E    +  where 56.0 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(126)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_brakes[128]" time="0.000"><failure message="assert 56.7 &lt;= 47&#10; +  where 56.7 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(128)&#10; +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m">test_nightly.py:9: in test_brakes
    assert rig.stop_distance_m(kmh) &lt;= limit_m
E   assert 56.7 &lt;= 47
E    +  where 56.7 = &lt;function stop_distance_m at 0x7f97b578c4a0&gt;(128)
E    +    where &lt;function stop_distance_m at 0x7f97b578c4a0&gt; = rig.stop_distance_m</failure></testcase>
<testcase classname="test_nightly" name="test_update[0]" time="0.000" />
<testcase classname="test_nightly" name="test_update[1]" time="0.000" />
<testcase classname="test_nightly" name="test_update[2]" time="0.000" />
<testcase classname="test_nightly" name="test_update[3]" time="0.000" />
<testcase classname="test_nightly" name="test_update[4]" time="0.000" />
<testcase classname="test_nightly" name="test_update[5]" time="0.000" />
<testcase classname="test_nightly" name="test_update[6]" time="0.000" />
<testcase classname="test_nightly" name="test_update[7]" time="0.000"><failure message="KeyError: 'spare'">test_nightly.py:12: in test_update
    assert rig.layout(image)["spare"] == "b"
           ^^^^^^^^^^^^^^^^^^^^^^^^^^
E   KeyError: 'spare'</failure></testcase>
<testcase classname="test_nightly" name="test_update[8]" time="0.000" />
<testcase classname="test_nightly" name="test_update[9]" time="0.000" />
<testcase classname="test_nightly" name="test_update[10]" time="0.000" />
<testcase classname="test_nightly" name="test_update[11]" time="0.000" />
<testcase classname="test_nightly" name="test_update[12]" time="0.000" />
<testcase classname="test_nightly" name="test_update[13]" time="0.000" />
<testcase classname="test_nightly" name="test_update[14]" time="0.000" />
<testcase classname="test_nightly" name="test_wipers" time="0.000"><skipped type="pytest.skip" message="no rain machine on this bench">test_nightly.py:13: no rain machine on this bench</skipped></testcase>
</testsuite></testsuites>