export const study = () => null;
