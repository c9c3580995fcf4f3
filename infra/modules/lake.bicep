metadata description = 'The lake: a new ADLS Gen2 account, or one that exists.'

param name string
param isNew bool
param location string

@description('The containers to create.')
param containers string[]

resource created 'Microsoft.Storage/storageAccounts@2023-05-01' = if (isNew) {
  name: name
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    isHnsEnabled: true
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    defaultToOAuthAuthentication: true
    minimumTlsVersion: 'TLS1_2'
  }
}

resource found 'Microsoft.Storage/storageAccounts@2023-05-01' existing = if (!isNew) {
  name: name
}

resource container 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-05-01' = [
  for each in containers: {
    name: '${name}/default/${each}'
    dependsOn: [created]
  }
]

output name string = name
output id string = isNew ? created.id : found.id
output location string = isNew ? location : found.location
