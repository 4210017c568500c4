targets:
  main:
    resources:
      NetworkService:
        address: 127.0.0.1
        port: CLOSED_PORT
        username: tester
    drivers:
      SSHDriver: {}
