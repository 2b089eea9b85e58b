"""What a job's stored trials say. Pure: no cluster, no clock, no drawing."""
