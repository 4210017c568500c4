targets:
  main:
    resources:
      RemotePlace:
        name: board-1
    drivers:
      SerialDriver: {}
