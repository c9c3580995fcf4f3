metadata description = 'A Synapse workspace for its serverless pool, which takes Entra logins only.'

param name string
param location string
param admin { login: string, objectId: string, ipAddress: string? }

@description('A workspace writes to a default account, so it gets one of its own and can only read the lake.')
param accountName string

var filesystem = 'workspace'
var addresses = union(
  { AllowAllWindowsAzureIps: '0.0.0.0' }, // the app has no fixed address
  admin.?ipAddress == null ? {} : { administrator: admin.?ipAddress }
)

module account 'lake.bicep' = {
  name: '${name}-synapse-account'
  params: { name: accountName, isNew: true, location: location, containers: [filesystem] }
}

resource workspace 'Microsoft.Synapse/workspaces@2021-06-01' = {
  name: name
  location: location
  identity: { type: 'SystemAssigned' }
  properties: {
    azureADOnlyAuthentication: true
    defaultDataLakeStorage: {
      accountUrl: 'https://${account.outputs.name}.dfs.${environment().suffixes.storage}'
      filesystem: filesystem
    }
  }

  resource administrator 'administrators' = {
    name: 'activeDirectory'
    properties: {
      administratorType: 'ActiveDirectory'
      login: admin.login
      sid: admin.objectId
      tenantId: tenant().tenantId
    }
  }

  @batchSize(1)
  resource firewall 'firewallRules' = [
    for each in items(addresses): {
      name: each.key
      properties: { startIpAddress: each.value, endIpAddress: each.value }
    }
  ]
}

module access 'lake-access.bicep' = {
  name: '${name}-synapse-access'
  params: { lakeName: accountName, containers: [filesystem], principalId: workspace.identity.principalId, access: 'write' }
}

output principalId string = workspace.identity.principalId
output serverlessHost string = workspace.properties.connectivityEndpoints.sqlOnDemand
