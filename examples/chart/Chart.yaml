apiVersion: v2
name: search
description: A chart to rehearse with.
version: 1.0.0
