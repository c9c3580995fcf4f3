metadata description = 'The account that keeps the package, keys and queues of the app apart from anyone who can read the lake.'

param name string
param location string
param queues string[]
param appPrincipalId string
param topicPrincipalId string

var packageContainer = 'package'
var deadLetterContainer = 'dead-letters'

var roles = loadJsonContent('roles.json')
var grants = [
  { principalId: appPrincipalId, role: roles.blobDataOwner }
  { principalId: appPrincipalId, role: roles.queueDataContributor }
  { principalId: appPrincipalId, role: roles.tableDataContributor }
  { principalId: topicPrincipalId, role: roles.queueDataMessageSender }
  { principalId: topicPrincipalId, role: roles.blobDataContributor } // for dead letters
]

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: name
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    defaultToOAuthAuthentication: true
    minimumTlsVersion: 'TLS1_2'
  }

  resource blobService 'blobServices' = {
    name: 'default'

    resource container 'containers' = [for each in [packageContainer, deadLetterContainer]: { name: each }]
  }

  resource queueService 'queueServices' = {
    name: 'default'

    resource queue 'queues' = [for each in queues: { name: each }]
  }
}

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for each in grants: {
    name: guid(account.id, each.principalId, each.role)
    scope: account
    properties: {
      principalId: each.principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', each.role)
    }
  }
]

output name string = name
output id string = account.id
output packageContainer string = packageContainer
output deadLetterContainer string = deadLetterContainer
