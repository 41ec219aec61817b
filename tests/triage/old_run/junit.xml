<?xml version='1.0' encoding='utf-8'?>
<testsuites><testsuite name="agonize" tests="10" failures="5" errors="1" skipped="2" flakes="1" time="0.000"><testcase classname="e2e.test_a" name="flaky" time="4.000"><properties><property name="outcome" value="flaky" /></properties><flakyFailure message="Pod x-1" type="environment/image-pull"><stackTrace /></flakyFailure></testcase><testcase classname="e2e.test_a" name="known" time="2.000" /><testcase classname="e2e.test_a" name="skipped" time="2.000"><skipped message="" /></testcase><testcase classname="e2e.test_a" name="unsure" time="2.000"><error message="the watch had a gap of 3 s" type="environment/equipment" /></testcase><testcase classname="e2e.test_a" name="broke" time="2.000"><failure message="" type="agones/single-allocation" /></testcase><testcase classname="e2e.test_a" name="marked" time="2.000"><failure message="" type="agones/ports/port-leak" /></testcase><testcase classname="e2e.test_a" name="stuck[a.b]" time="4.000"><failure message="Waited 30 s for server-3 to become Ready." type="test/assertion">E   Last seen: server-3: Creating &gt; Starting
E     Pod: none</failure><rerunFailure message="Waited 30 s for server-3 to become Ready." type="test/assertion"><stackTrace>E   Last seen: server-3: Creating &gt; Scheduled
E     Pod: none</stackTrace></rerunFailure></testcase><testcase classname="e2e.test_a" name="excused" time="2.000"><properties><property name="quarantine" value="being mended" /></properties><skipped message="quarantined: being mended" /><rerunFailure message="assert 1 == 2" type="test/assertion"><stackTrace /></rerunFailure></testcase><testcase classname="e2e.test_b" name="e2e/test_b.py" time="0.000"><failure message="cannot be collected">E   ImportError: no cards</failure></testcase><testcase classname="agonize" name="the whole run" time="0.000"><failure message="server-1 was given out twice">host-ports: server-1 was given out twice
  Promise: a promise
  Object:  ns/server-1

host-ports: server-1 was given out twice
  Promise: a promise
  Object:  ns/server-1

ports: server-1 was given out twice
  Promise: a promise
  Object:  ns/server-1
  It has the marks of the known fault port-leak.</failure></testcase></testsuite></testsuites>