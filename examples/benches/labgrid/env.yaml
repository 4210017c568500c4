# A shell on the bench's own machine stands in for a board. Replace its drivers with the board's, and give
# them image.bin to flash.
targets:
  main:
    drivers:
      ExternalConsoleDriver:
        cmd: sh
images:
  firmware: image.bin
