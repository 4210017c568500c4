targets:
  main:
    resources:
      RawSerialPort:
        port: /dev/ttyMISSING0
    drivers:
      SerialDriver: {}
