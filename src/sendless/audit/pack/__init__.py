"""The pack that `sendless evidence` writes: a period's page, tables and audit, under a manifest."""
