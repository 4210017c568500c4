apiVersion: v2
name: greenflag
description: Test infrastructure for fleets of hardware-in-the-loop benches, on an existing Kafka
version: 0.1.0
appVersion: 0.1.0
