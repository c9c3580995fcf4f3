metadata description = 'Lets one identity into some containers of the lake, and no others.'

param lakeName string
param containers string[]
param principalId string
param access 'read' | 'write'

var roles = loadJsonContent('roles.json')
var role = access == 'write' ? roles.blobDataContributor : roles.blobDataReader

resource container 'Microsoft.Storage/storageAccounts/blobServices/containers@2023-05-01' existing = [
  for each in containers: {
    name: '${lakeName}/default/${each}'
  }
]

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for (each, i) in containers: {
    name: guid(container[i].id, principalId, role)
    scope: container[i]
    properties: {
      principalId: principalId
      principalType: 'ServicePrincipal'
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    }
  }
]
