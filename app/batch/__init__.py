"""`deglare run`: takes files and folders to a folder of results, and resumes.

Workers, here or on a cluster, only write drafts. The one process that holds the ledger gives the
drafts their names, so no two writers ever race for a name.
"""
