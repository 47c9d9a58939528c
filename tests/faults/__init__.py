"""The one table of seeded faults, in one module for each framework."""

from tests.faults import agentlightning, neighbours, reference, unirl, verl

IN_THE_REFERENCE = reference.FAULTS
IN_FRAMEWORKS = [*verl.FAULTS, *agentlightning.FAULTS, *unirl.FAULTS, *neighbours.FAULTS]
BY_NAME = {fault.name: fault for fault in (*IN_THE_REFERENCE, *IN_FRAMEWORKS)}
