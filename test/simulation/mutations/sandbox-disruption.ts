/** The rules of the protection of sandboxes. */
export const SANDBOX_DISRUPTION_MUTATIONS = [
  {
    rule: 'The PDB is read before the sandbox claims',
    edits: [
      [
        'controllers/sandbox-disruption/read.ts',
        'const pdbs = await listOurPdbs(cluster, namespace).catch(noteFailure) const claims = await listClaims(cluster, namespace).catch(noteFailure)',
        'const claims = await listClaims(cluster, namespace); const pdbs = await listOurPdbs(cluster, namespace)',
      ],
    ],
    race: 'a list of claims is out of date when it arrives',
    world: 'sandbox-disruption',
    check: 'protection',
  },
  {
    rule: 'Holders are recorded on the PDB before a pod is marked',
    edits: [['controllers/sandbox-disruption/pdb.ts', 'wouldChange(pdb, changes)', 'false']],
    race: 'a claim comes while a delete of the PDB is on its way',
    world: 'sandbox-disruption',
    check: 'protection',
  },
  {
    rule: 'The PDB is deleted with its version',
    edits: [
      [
        'controllers/sandbox-disruption/pdb.ts',
        'remove(PDBS, pdb.metadata)',
        'remove(PDBS, { ...pdb.metadata, resourceVersion: undefined })',
      ],
    ],
    race: 'a claim comes while a delete of the PDB is on its way',
    world: 'sandbox-disruption',
    check: 'protection',
  },
  {
    rule: 'PDBs are swept where no claim exists',
    edits: [
      [
        'controllers/sandbox-disruption/read.ts',
        'claimsIn.has(key) || pdbsIn.has(key)',
        'claimsIn.has(key)',
      ],
    ],
    race: 'the last claim goes unseen',
    world: 'sandbox-disruption',
    check: 'leftover',
  },
]
