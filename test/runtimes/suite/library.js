// The test of the prebundled file copies it over this one.
export * from 'tensorwire';
export * from 'tensorwire/arrow';
export * from 'tensorwire/files';
export * from 'tensorwire/formats';
export * from 'tensorwire/image';
export * from 'tensorwire/inference';
export * from 'tensorwire/volume';
export * from 'tensorwire/worker';
