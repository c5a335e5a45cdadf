"""PEtab problems: read by the petab library, and simulated by AMICI."""
