apiVersion: v2
name: hello
description: An add-on that becomes ready without running a Pod.
version: 1.0.0
