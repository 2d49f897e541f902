apiVersion: v2
name: osproxy
description: A shared gateway to OpenStack, with per-user pacing and a lockout guard
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
