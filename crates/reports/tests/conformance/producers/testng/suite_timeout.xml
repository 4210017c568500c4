<suite name="Bench" parallel="tests" time-out="2000">
  <test name="Stop">
    <classes>
      <class name="sample.StopTest"/>
    </classes>
  </test>
  <test name="Pass">
    <classes>
      <class name="sample.PassTest"/>
    </classes>
  </test>
</suite>
