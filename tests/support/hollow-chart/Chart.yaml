apiVersion: v2
name: hollow
description: The kinds and accounts of Agones with nothing behind them, so that a test can play the controller.
version: 0.0.1
