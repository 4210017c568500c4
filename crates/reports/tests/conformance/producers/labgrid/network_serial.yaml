targets:
  main:
    resources:
      NetworkSerialPort:
        host: 127.0.0.1
        port: CLOSED_PORT
    drivers:
      SerialDriver: {}
