// Logs in with the OS_* variables, and prints the id of the network "public".
const axios = require('axios');
const HttpsProxyAgent = require('https-proxy-agent');

const env = process.env;
const client = axios.create(env.HTTPS_PROXY ? {proxy: false, httpsAgent: new HttpsProxyAgent(env.HTTPS_PROXY)} : {});
const domain = {name: 'Default'};

async function main() {
  const login = await client.post(`${env.OS_AUTH_URL}/auth/tokens`, {auth: {
    identity: {methods: ['password'], password: {user: {name: env.OS_USERNAME, password: env.OS_PASSWORD, domain}}},
    scope: {project: {name: env.OS_PROJECT_NAME, domain}},
  }});
  const neutron = login.data.token.catalog.find(service => service.type === 'network')
    .endpoints.find(endpoint => endpoint.interface === 'public' && endpoint.region === env.OS_REGION_NAME);
  const found = await client.get(`${neutron.url}/v2.0/networks?name=public`, {headers: {'X-Auth-Token': login.headers['x-subject-token']}});
  console.log(found.data.networks[0].id);
}

main().catch(error => {
  console.error(error.message);
  process.exitCode = 1;
});
