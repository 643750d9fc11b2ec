import { createHash, createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';
import { isAddress } from '../policy/hosts.ts';

// A sandbox's certificate authority. The host makes it at each start, and only the proxy gets its key.

/** Both as PEM. */
export interface KeyPair {
  certificate: string;
  key: string;
}

interface Signer {
  name: x509.Name;
  keyId: Buffer;
  key: KeyObject;
}

const ECDSA_WITH_SHA256 = '1.2.840.10045.4.3.2';
const COMMON_NAME = '2.5.4.3';
const DAY_MS = 86_400_000;

export function makeAuthority(sandbox: string): KeyPair {
  const { keyCertSign, cRLSign } = x509.KeyUsageFlags;
  return certify(`lea ${sandbox} ${randomBytes(4).toString('hex')}`, 3650, undefined, [
    extension(x509.id_ce_basicConstraints, new x509.BasicConstraints({ cA: true, pathLenConstraint: 0 }), true),
    extension(x509.id_ce_keyUsage, new x509.KeyUsage(keyCertSign | cRLSign), true),
  ]);
}

export function certificateFor(host: string, authority: KeyPair): KeyPair {
  const der = Buffer.from(authority.certificate.replace(/-----.*-----/g, ''), 'base64');
  const { subject, subjectPublicKeyInfo } = AsnConvert.parse(der, x509.Certificate).tbsCertificate;
  const signer = { name: subject, keyId: keyIdOf(subjectPublicKeyInfo), key: createPrivateKey(authority.key) };
  const name = new x509.GeneralName(isAddress(host) ? { iPAddress: host } : { dNSName: host });
  // A common name has at most 64 characters, and browsers refuse a certificate that lasts much over a year.
  return certify(host.slice(0, 64), 365, signer, [
    extension(x509.id_ce_basicConstraints, new x509.BasicConstraints({ cA: false }), true),
    extension(x509.id_ce_keyUsage, new x509.KeyUsage(x509.KeyUsageFlags.digitalSignature), true),
    extension(x509.id_ce_extKeyUsage, new x509.ExtendedKeyUsage([x509.id_kp_serverAuth])),
    extension(x509.id_ce_subjectAltName, new x509.SubjectAlternativeName([name])),
  ]);
}

/** A new key with its certificate, which it signs itself unless there is an `issuer`. */
function certify(commonName: string, days: number, issuer: Signer | undefined, extensions: x509.Extension[]): KeyPair {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const keyInfo = AsnConvert.parse(publicKey.export({ type: 'spki', format: 'der' }), x509.SubjectPublicKeyInfo);
  const value = new x509.AttributeValue({ utf8String: commonName });
  const part = new x509.RelativeDistinguishedName([new x509.AttributeTypeAndValue({ type: COMMON_NAME, value })]);
  const own: Signer = { name: new x509.Name([part]), keyId: keyIdOf(keyInfo), key: privateKey };
  const signer = issuer ?? own;
  const algorithm = new x509.AlgorithmIdentifier({ algorithm: ECDSA_WITH_SHA256 });
  const keyIdentifier = new x509.KeyIdentifier(signer.keyId);
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    // The first byte keeps it positive.
    serialNumber: Uint8Array.from([1, ...randomBytes(15)]).buffer,
    signature: algorithm,
    issuer: signer.name,
    subject: own.name,
    subjectPublicKeyInfo: keyInfo,
    // An engine in a virtual machine may have a clock that is behind.
    validity: new x509.Validity({ notBefore: daysFromNow(-7), notAfter: daysFromNow(days) }),
    // Python 3.13 refuses a certificate without the two identifiers.
    extensions: new x509.Extensions([
      ...extensions,
      extension(x509.id_ce_subjectKeyIdentifier, new x509.SubjectKeyIdentifier(own.keyId)),
      extension(x509.id_ce_authorityKeyIdentifier, new x509.AuthorityKeyIdentifier({ keyIdentifier })),
    ]),
  });
  const signatureValue = Uint8Array.from(sign('sha256', encode(tbsCertificate), signer.key)).buffer;
  const der = encode(new x509.Certificate({ tbsCertificate, signatureAlgorithm: algorithm, signatureValue }));
  const lines = der.toString('base64').replace(/.{1,64}/g, '$&\n');
  return {
    certificate: `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`,
    key: String(privateKey.export({ type: 'pkcs8', format: 'pem' })),
  };
}

function extension(extnID: string, value: unknown, critical = false): x509.Extension {
  return new x509.Extension({ extnID, critical, extnValue: new OctetString(encode(value)) });
}

function encode(value: unknown): Buffer {
  return Buffer.from(AsnConvert.serialize(value));
}

function keyIdOf({ subjectPublicKey }: x509.SubjectPublicKeyInfo): Buffer {
  return createHash('sha256').update(Buffer.from(subjectPublicKey)).digest().subarray(0, 20);
}

/** In whole seconds, as the format wants. */
function daysFromNow(days: number): Date {
  return new Date(Math.floor(Date.now() / 1000) * 1000 + days * DAY_MS);
}
